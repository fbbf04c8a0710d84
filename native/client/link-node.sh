#!/bin/sh
# Links the Node that this installation is built for beside the client, which then needs none on PATH. A Node that
# another user could replace is not linked: whoever ran the client would run that user's code.
set -eu
cd "$(dirname "$0")/../../dist/native"
node=$(node -p process.execPath)
# A group that is not named for the user, such as `users`, has other members.
own_group=0
[ "$(id -gn)" != "$(id -un)" ] || own_group=$(id -g)
place=$node
while [ -n "$place" ]; do
  if [ -n "$(find "$place" -maxdepth 0 \( -perm -002 -o ! -uid 0 ! -uid "$(id -u)" -o -perm -020 ! -gid "$own_group" \))" ]; then
    rm -f node
    exit
  fi
  place=${place%/*}
done
[ "$(readlink node)" = "$node" ] || ln -sfn "$node" node
