// Shell scripts in which `$RELAYED SCRIPT` runs a script in a cell, and what each must print.
export const PIPELINES = {
  "output and errors keep their order": [
    `$RELAYED 'for i in $(seq 500); do echo $i; echo $i >&2; done' 2>&1 | uniq | wc -l`,
    "500",
  ],
  "output and errors stay apart": [`$RELAYED 'echo a > /dev/stdout; echo b > /dev/stderr' 2> e; cat e`, "a\nb"],
  "binary data passes whole, both ways": [
    `head -c 20000000 /dev/urandom > f; $RELAYED cat < f | $RELAYED cat | cmp - f && echo same`,
    "same",
  ],
  "no output is lost to a slow reader": [
    `$RELAYED 'head -c 120000 /dev/zero' | python3 -c 'import os; print(sum(iter(lambda: len(os.read(0, 1)), 0)))'`,
    "120000",
  ],
  "a reader that leaves ends the writer": [`$RELAYED yes | head -1; echo "\${PIPESTATUS[0]}"`, "y\n141"],
  "endless input that is not read": [`yes | $RELAYED 'echo done'`, "done"],
  "the unread part of a file is left": [`seq 3 > f; { $RELAYED 'read n; echo cell $n'; cat; } < f`, "cell 1\n2\n3"],
  "closed and empty streams": [`: > f; $RELAYED cat < f; $RELAYED 'cat; echo ok' <&- 2>&-`, "ok"],
  "a full disk is reported": [`$RELAYED 'echo a' 2>&1 > /dev/full | grep -o ENOSPC`, "ENOSPC"],
};
