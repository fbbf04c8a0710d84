export type IsoTime = (time: number) => string;

const DAY_MS = 86_400_000;

const padded = (value: number, digits: number): string => String(Math.floor(value)).padStart(digits, "0");

/** `Date.toISOString` for a long list of times. That is slow, so it is called only when the day changes. */
export function isoTimes(): IsoTime {
  let day = NaN;
  let date = "";
  return (time) => {
    const today = Math.floor(time / DAY_MS);
    if (today !== day) [day, date] = [today, new Date(time).toISOString().replace(/T.*/, "")];
    const ms = time - day * DAY_MS;
    const clock = `${padded(ms / 3_600_000, 2)}:${padded((ms / 60_000) % 60, 2)}:${padded((ms / 1_000) % 60, 2)}`;
    return `${date}T${clock}.${padded(ms % 1_000, 3)}Z`;
  };
}
