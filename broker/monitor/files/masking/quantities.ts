// Tells a number that measures something, such as MAX_TOKENS=4096, from a PIN or a numeric password.

const MEASURES =
  /(?:^|_)(?:max|min|timeout|ttl|expir[a-z]*|validity|lifetime|age|interval|delay|port|version|length|size|count|limit|budget|rounds|attempts|retries|bytes|millis|seconds|secs|minutes|hours|days)(?:_|$)/;
/** The last word says what a setting is: PORT_PIN is a PIN. A number after it tells several apart. */
const ENDS_IN_SECRET = /(?:pass(?:w(?:or)?ds?|phrase|code)?|pwd?|pins?|code|secrets?|token|key|salt|auth)[_\d]{0,8}$/;
const NUMBER =
  /^-?\d[\d_]{0,11}(?:\.\d{1,6})?(?: ?(?:[nm]?s|[mhdwy]|[kmg]i?b?|(?:sec|second|min|minute|hour|day)s?))?$/i;
const DURATION = /^PT?(?:\d{1,6}[DHMS]T?){1,4}$/;
const VERSION = /^v?\d{1,4}(?:\.\d{1,8}){1,3}(?:[.+-][a-z]{1,10}[.-]?\d{0,4})?$/i;

/** `name` is in snake case. Both it and the value have to speak of a number, a time or a version. */
export function isQuantity(name: string, value: string): boolean {
  if (!MEASURES.test(name) || ENDS_IN_SECRET.test(name)) return false;
  return NUMBER.test(value) || DURATION.test(value) || VERSION.test(value);
}
