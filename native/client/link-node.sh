#!/bin/sh
# Links the Node that this installation is built for beside the client, which then needs none on PATH. A Node that
# another user could replace is not linked: whoever ran the client would run that user's code.
set -eu
cd "$(dirname "$0")/../../dist/native"
node=$(node -p process.execPath)
place=$node
while [ -n "$place" ]; do
  if [ -n "$(find "$place" -maxdepth 0 \( -perm -002 -o ! -uid 0 ! -uid "$(id -u)" -o -perm -020 ! -gid "$(id -g)" \))" ]; then
    rm -f node
    exit
  fi
  place=${place%/*}
done
[ "$(readlink node)" = "$node" ] || ln -sfn "$node" node
