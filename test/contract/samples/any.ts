import type { RunnerSample } from "./sample.ts";

export const runners: Record<string, RunnerSample> = {
  exit: {
    needs: "make --version",
    files: {
      Makefile: "test:\n\t@sh tests/run.sh\n",
      "add.sh": "a=$1 b=$2\necho $((a - b))\n",
      // The new test sorts first, so the old one's number shifts.
      "tests/run.sh": `for t in tests/*.t; do n=$((n + 1)); sh $t || { printf 'not '; code=1; }; echo "ok $n - $(basename $t .t)"; done\nexit $code\n`,
    },
    target: "add.sh",
    path: (name) => `tests/${name}.t`,
    source: (_, a, b) => `[ $(sh add.sh ${a} ${b}) = ${a + b} ]\n`,
  },
};
