#!/usr/bin/env bash
# A compiler launcher that runs ccache from USUAL_FOLDER, which lies to the sources as the build under test does to its
# own. ccache then sees the relative paths that it has seen before.
words=() previous=
for word; do
  case $previous in -o | -MF) word=$PWD/$word ;; esac
  words+=("$word")
  previous=$word
done
cd "${USUAL_FOLDER:?}" && exec ccache "${words[@]}"
