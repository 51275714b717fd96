// Package protocol is Dunlin's public contract: the socket's frames, the REST
// types, the error codes and the limits. Servers, SDKs and the OpenAPI file all
// take them from here, so each is defined once.
//
// The package imports no other part of Dunlin.
package protocol
