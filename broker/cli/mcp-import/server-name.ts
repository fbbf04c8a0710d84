/** A client's name for a server, as a policy can have it. */
export function serverName(written: string): string {
  const name = (written.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-");
  return /^[a-z]/.test(name) ? name : `server-${name}`;
}
