// The job of test_runtimes.py in Go, which also uses signals to preempt, to profile, to find nil
// pointers and to change the group of every thread.
package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	_ "os/user" // Brings in the C library where cgo is on.
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const threads, share = 4, 64 << 20

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func length(text *string) (count int) {
	defer func() {
		if recover() != nil {
			count = -1
		}
	}()
	return len(*text)
}

func churn() (sum int) {
	recent := map[int]*string{}
	for i := 0; i < 2000000; i++ {
		text := strconv.Itoa(i)
		recent[i%1000] = &text
		if i%1000 == 0 {
			delete(recent, 0)
		}
		sum += length(recent[i%1000])
	}
	must(syscall.Setgid(os.Getgid()))
	return sum
}

func inThreads(work func(index int)) {
	var group sync.WaitGroup
	for i := 0; i < threads; i++ {
		group.Add(1)
		go func(index int) {
			defer group.Done()
			runtime.LockOSThread()
			work(index)
		}(i)
	}
	group.Wait()
}

func main() {
	if len(os.Args) > 1 {
		fmt.Println(os.Environ())
		return
	}
	var sums [threads]int
	var held [threads][]byte
	must(pprof.StartCPUProfile(io.Discard))
	inThreads(func(index int) { sums[index] = churn() })
	pprof.StopCPUProfile()
	inThreads(func(index int) { held[index] = bytes.Repeat([]byte{1}, share) })
	runtime.GC()
	fmt.Println("sums", sums)

	child := exec.Command("dd", "if=/dev/zero", "bs=64M", "count=1", "status=none")
	output, err := child.StdoutPipe()
	must(err)
	must(child.Start())
	first, err := io.CopyN(io.Discard, output, 1)
	must(err)
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	must(os.WriteFile("status", status, 0o644))
	time.Sleep(500 * time.Millisecond)
	rest, err := io.Copy(io.Discard, output)
	fmt.Println("child", first+rest, err, child.Wait())
	total := 0
	for _, block := range held {
		total += bytes.Count(block, []byte{1})
	}
	fmt.Println("held", total)

	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGUSR1)
	shell := func(script string) error { return exec.Command("sh", "-c", script).Run() }
	fmt.Println("shell", shell("kill -USR1 $PPID; exit 3"), shell("kill $$"), <-caught)
	fmt.Println("done")
	os.Exit(7)
}
