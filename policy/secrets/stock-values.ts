// Values that examples and tutorials hand out. They are made of words that prose and code have too.
import { isWord } from "./strength.js";

const STOCK_WORD =
  /secret|passw|token|key|change|replace|your|dev|test|local|example|sample|dummy|default|insecure|placeholder/i;
const STOCK_PASSWORD =
  /^(?:pass(?:wd|word)|secret|change(?:me|it)|postgres(?:ql)?|mariadb|mongodb|rabbitmq|minioadmin|elastic|keycloak|docker|example|default|develop(?:er|ment)|testing|localhost|string|123456\d{0,4})$/i;
/** A phrase of nothing but these was chosen by nobody, and often stands in the project's code as a default. */
const FILLER_WORD =
  /^(?:a|my|me|your|the|this|in|for|here|not|do|use|only|please|some|very|super|change|changeme|replace|dev|development|production|local|test|testing|example|sample|dummy|default|insecure|placeholder|secret|password|token|key|api|app|auth|jwt|session|)$/i;
const PHRASE = /^[a-z][a-z\d _.!-]{0,127}$/i;

/** Such as `development-secret` or `your-jwt-key-here`. Its words, spelled in any other way, are just text. */
export function isStockPhrase(value: string): boolean {
  if (!PHRASE.test(value) || !STOCK_WORD.test(value)) return false;
  const parts = value.split(/[ _.!-]+|(?<=[a-z]{2})(?=[A-Z][a-z]{2})/);
  const isPlain = (part: string): boolean => {
    const letters = /^([A-Z]?[a-z]*|[A-Z]+)\d{0,4}$/.exec(part)?.[1];
    return letters !== undefined && (letters.length <= 3 || isWord(letters));
  };
  return parts.every(isPlain);
}

/** A value that would be met in any project that uses it as a password, such as `postgres` or `change-me`. */
export function isStockPassword(value: string): boolean {
  return (
    STOCK_PASSWORD.test(value) ||
    (isStockPhrase(value) && value.split(/[ _.!-]+/).every((word) => FILLER_WORD.test(word)))
  );
}
