// Package bench runs lakectl and the DuckLake extension on twin lakes, as whole
// processes, and checks that both did the same work. It holds only benchmarks,
// which `make bench` runs, and tests of what can be counted.
package bench
