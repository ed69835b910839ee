import type { RunnerSample, SyntaxSample } from "./sample.ts";

const POM = `<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
<properties><maven.compiler.release>25</maven.compiler.release></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency></dependencies></project>`;

const ADD = "src/main/java/Add.java";
const common = (files): RunnerSample => ({
  files: {
    ...files,
    [ADD]: "public class Add {\n  public static int add(int a, int b) { return a - b; }\n}\n",
  },
  target: ADD,
  path: (name) => `src/test/java/${name}Test.java`,
  source: (name, a, b) =>
    `public class ${name}Test {\n  @org.junit.Test public void ${name}() { org.junit.Assert.assertEquals(${a + b}, Add.add(${a}, ${b})); }\n}\n`,
});

export const runners: Record<string, RunnerSample> = {
  maven: {
    needs: "command -v mvn",
    isSlow: true,
    ...common({ "pom.xml": POM, ".mvn/jvm.config": "-XX:TieredStopAtLevel=1\n" }),
  },
  gradle: {
    needs: "command -v gradle",
    isSlow: true,
    ...common({
      "build.gradle": `plugins { id 'java' }\nrepositories { mavenCentral() }\ndependencies { testImplementation 'junit:junit:4.13.2' }\n`,
      "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
    }),
  },
};

export const syntax: SyntaxSample = {
  source: {
    path: "src/main/java/Cart.java",
    text: `import java.util.List;\n// void fake() { 中 }\nclass Cart {\n  int total() { return 2; }\n  public static <T> List<T> of(\n    T item) throws Exception { return List.of(item); }\n}\n`,
    definitions: ["Cart"],
    imports: ["java.util.List"],
  },
  hollow: { mark: 'Error("hollow")', count: 2 },
  test: {
    path: "src/test/java/CartTest.java",
    text: "class CartTest {\n  void helper() {}\n  @Test void total() { assertEquals(1, 1); }\n  @ParameterizedTest @ValueSource(ints = 1) void price(int n) {}\n}\n",
    tests: ["total", "price"],
  },
};
