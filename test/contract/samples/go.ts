import type { RunnerSample, SyntaxSample } from "./sample.ts";

export const runners: Record<string, RunnerSample> = {
  go: {
    needs: "go version",
    files: {
      "go.mod": "module app\n\ngo 1.27\n",
      "add.go": "package app\n\nfunc Add(a, b int) int { return a - b }\n",
    },
    target: "add.go",
    path: (name) => `${name}_test.go`,
    source: (name, a, b) =>
      `package app\n\nimport "testing"\n\nfunc Test_${name}(t *testing.T) {\n\tif Add(${a}, ${b}) != ${a + b} {\n\t\tt.Fatal("wrong")\n\t}\n}\n`,
  },
};

export const syntax: SyntaxSample = {
  source: {
    path: "shop.go",
    text: `package shop\n\nimport "fmt"\n\n// func Fake() { 中 }\nfunc Price(\n\tn int,\n) string {\n\treturn fmt.Sprint(n)\n}\n\nfunc Sum[T interface{ ~int }](a T) T { return a }\n`,
    definitions: ["Price", "Sum"],
    imports: ["fmt"],
  },
  hollow: { mark: 'panic("hollow")', count: 2 },
  test: {
    path: "shop_test.go",
    text: 'package shop\n\nfunc TestMain(m *testing.M) {}\nfunc TestPrice(t *testing.T) { t.Fatal("x") }\n',
    tests: ["TestPrice"],
  },
};
