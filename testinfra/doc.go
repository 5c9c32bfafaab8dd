// Package testinfra holds real targets for tests, the demo and benchmarks, and the tests of the module's own layout.
package testinfra
