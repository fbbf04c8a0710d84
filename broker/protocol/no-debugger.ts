/**
 * On SIGUSR1, Node opens a debugging port through which any local user can run code in the process. Removing the last
 * listener gives the signal its usual effect back, which is to end the process.
 */
export function forbidDebugger(): void {
  const listener = (): void => undefined;
  process.on("SIGUSR1", listener).off("SIGUSR1", listener);
}
