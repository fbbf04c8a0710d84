/**
 * The two ways that a write takes through the monitor. Beneath a folder named `hooks` any file may concern git, so
 * nothing that is named there takes the short path. ordinary.test.js shows both.
 */
export const PATHS = [
  { path: "the short path", workspaceName: "project" },
  { path: "the full path", workspaceName: "hooks" },
];
