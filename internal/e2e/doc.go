// Package e2e tests a whole server, through real sockets on loopback, against the
// guarantees in docs/architecture.md. It has no code but its tests.
package e2e
