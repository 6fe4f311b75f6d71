# A map for kernel.spvasm, as a person would write it.
version: 1
sources:
  - path: src/kernel.rs
    text: |
      fn scale() {
          let x = twice(1);
          x * x;
      }
functions:
  - {name: scale, path: src/kernel.rs, line: 1}
  - {name: twice, path: src/math.rs, line: 4}
names:
  21: doubled
ranges:
  - first: 1
    stack: [{function: scale, line: 3, column: 5}]
  - first: "%20"
    last: 21+1
    stack:
      - {function: twice, line: 5, column: 5}
      - {function: scale, line: 2}
printf:
  - {after: 23, format: "x=%d squared=%d\n", arguments: [21, 23]}
