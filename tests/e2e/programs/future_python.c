// Makes a program look like an interpreter of a version that does not exist.
const char *Py_GetVersion(void) { return "3.99.0 (main)"; }
int Py_IsFinalizing(void) { return 0; }
void *PyGILState_GetThisThreadState(void) { return (void *)1; } // Faults if it is followed.
char PyCode_Type[1024];
