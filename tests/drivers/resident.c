// Preloaded, this lets Level Zero's second adapter run in capture mode. That adapter has its memory
// library make each allocation resident, the one call that the mode refuses; here it does not ask.
int umfLevelZeroMemoryProviderParamsSetResidentDevices(void) { return 0; }
