# The job of test_runtimes.py in bash: pipes that break, traps, background jobs and a threaded sort.
set -o pipefail
seq 300000 | sort --parallel=4 -S 16M -r | awk '{ print $1 % 97 }' | gzip | zcat | sha256sum
yes | head -n 1
echo "broken ${PIPESTATUS[*]}"
seq 40 | xargs -P 4 -n 1 expr 2 '*' | sort -n | paste -sd +
diff <(seq 3) <(seq 4)

# Each dd has filled its buffer by the time that its first byte arrives.
hold() { dd if=/dev/zero bs="$1" count=1 status=none; }
exec 3< <(hold 256M) 4< <(hold 64M)
head -c 1 <&3 | wc -c
head -c 1 <&4 | wc -c
cat /proc/$$/status >status
sleep 0.5
echo "held $(($(wc -c <&3) + 1))"
echo "child $(($(wc -c <&4) + 1))"

trap 'echo caught' USR1
sh -c 'kill -USR1 $PPID; exit 3'
echo "shell $?"
timeout 0.1 sleep 60
echo "timeout $?"
trap 'echo done' EXIT
exit 7
