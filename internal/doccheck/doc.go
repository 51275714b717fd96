// Package doccheck tests that the docs say what the code does. It has no code but
// its tests.
package doccheck
