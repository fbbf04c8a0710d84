// The variables that a command may be given and still match an allow rule. Each chooses a mode, a number or the form of
// output. None names a program, code to load, a settings file or a host.

const NAMES = `
  CI TZ TERM COLORTERM LANG LANGUAGE LC_[A-Z]+ COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE
  DEBUG VERBOSE LOG_LEVEL PORT SOURCE_DATE_EPOCH DO_NOT_TRACK
  NODE_ENV NODE_DEBUG NODE_NO_WARNINGS BABEL_ENV APP_ENV RAILS_ENV RACK_ENV MIX_ENV
  PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8
  RUST_LOG RUST_BACKTRACE RUST_TEST_THREADS CARGO_TERM_COLOR CARGO_INCREMENTAL
  GOOS GOARCH GOMAXPROCS CGO_ENABLED OMP_NUM_THREADS CUDA_VISIBLE_DEVICES`;

const HARMLESS = new RegExp(`^(?:${NAMES.trim().split(/\s+/).join("|")})$`);

export const isHarmlessVariable = (name: string): boolean => HARMLESS.test(name);
