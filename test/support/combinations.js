// `make test` shows each behaviour at least once. `make test-all` also runs the repeats, which take minutes.
import { USERS } from "./world.js";

export const ALL_COMBINATIONS = process.env.ALL_COMBINATIONS === "1";

/** A count of rounds, or a size: `few` in `make test`, and `all` in `make test-all`. */
export const scaled = (few, all) => (ALL_COMBINATIONS ? all : few);

/** Marks a case that is close to another of its table. In `make test` it is undefined. */
export const variant = (one) => (ALL_COMBINATIONS ? one : undefined);

/** The cases of a table that are to run, as [name, case, user]. The kinds of user take turns. */
export const casesOf = (table) =>
  Object.entries(table)
    .map(([name, one], index) => [name, one, USERS[index % USERS.length]])
    .filter(([, one]) => one !== undefined);

/** In place of `USERS`, where the kind of user matters little: one kind in `make test`, and both in `make test-all`. */
export const AS_ORDINARY = scaled(USERS.slice(0, 1), USERS);
export const AS_SELF = scaled(USERS.slice(-1), USERS);
