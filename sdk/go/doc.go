// Package dunlin is the Go SDK of the Dunlin chat server.
//
// A [Client] calls the REST API. [Client.Connect] gives a [Conn], a live
// connection that outlasts the sockets beneath it and keeps two promises:
//
//   - Each event of the user's channels is handed over once, in its channel's order.
//   - Each message sent is stored once, in the order of its channel's sends.
//
// A refusal by the server is a [*protocol.Error] in the error's chain.
package dunlin
