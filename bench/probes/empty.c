// Does nothing, so that all of a run under a profiler is start-up and exit.
int main(void) { return 0; }
