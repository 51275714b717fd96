// Package relaytest tests an edge's uplink against a core's end of it. The two may not
// import each other, so their tests meet here.
package relaytest
