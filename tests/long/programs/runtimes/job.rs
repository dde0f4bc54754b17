// The job of test_runtimes.py in Rust. It ends by overflowing a stack, which its runtime reports
// from a handler on a small alternate stack.
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, panic, thread, time::Duration};

const THREADS: usize = 4;
const SHARE: usize = 64 << 20;
const SIGUSR1: i32 = 10;

extern "C" {
    fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
}

static CAUGHT: AtomicBool = AtomicBool::new(false);

extern "C" fn catch(_: i32) {
    CAUGHT.store(true, Ordering::SeqCst);
}

fn churn() -> usize {
    let mut recent = BTreeMap::new();
    let mut sum = 0;
    for i in 0..2_000_000 {
        sum += recent.insert(i % 1000, i.to_string()).map_or(0, |old| old.len());
        if i % 1000 == 0 {
            sum += panic::catch_unwind(|| panic::resume_unwind(Box::new(i))).is_err() as usize;
        }
    }
    sum
}

#[inline(never)]
fn fill() -> Vec<u8> {
    vec![1; SHARE] // @hold
}

fn in_threads<T: Send + 'static>(work: fn() -> T) -> Vec<T> {
    let threads: Vec<_> = (0..THREADS).map(|_| thread::spawn(work)).collect();
    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
}

fn shell(script: &str) -> io::Result<ExitStatus> {
    Command::new("sh").args(["-c", script]).status()
}

#[allow(unconditional_recursion)]
fn descend(depth: &usize) -> usize {
    descend(&(depth + 1)) + unsafe { std::ptr::read_volatile(depth) }
}

fn main() -> io::Result<()> {
    println!("sums {:?}", in_threads(churn));
    let held = in_threads(fill);

    let mut child = Command::new("dd")
        .args(["if=/dev/zero", "bs=64M", "count=1", "status=none"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = child.stdout.take().unwrap();
    output.read_exact(&mut [0])?;
    fs::write("status", fs::read("/proc/self/status")?)?;
    thread::sleep(Duration::from_millis(500));
    println!("child {} {}", 1 + io::copy(&mut output, &mut io::sink())?, child.wait()?);
    println!("held {}", held.iter().flatten().map(|&byte| byte as usize).sum::<usize>());

    unsafe { signal(SIGUSR1, catch) };
    println!("shell {} {}", shell("kill -USR1 $PPID; exit 3")?, shell("kill $$")?);
    while !CAUGHT.load(Ordering::SeqCst) {
        thread::yield_now();
    }
    println!("done");
    thread::spawn(|| println!("{}", descend(&0))).join().unwrap();
    Ok(())
}
