package main

import (
	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/protocol"
)

type workspaceLimitFlags struct {
	WorkspaceRateLimit uint32 `default:"${workspace_rate}" help:"Commands a second for each workspace, on each core; 0 is no limit."`
}

type addressLimitFlags struct {
	AddressRateLimit   uint32 `default:"${address_rate}" group:"Network" help:"Requests a second that need no token, from each address; 0 is no limit."`
	AddressConnections uint32 `default:"${address_connections}" group:"Network" help:"Connections from each address that have not signed in; 0 is no limit."`
}

// addressLimits keeps the bound on connections when rate limits are off, since it is one on memory.
func (f addressLimitFlags) addressLimits(rates rateFlags) edge.AddressLimits {
	limits := edge.AddressLimits{Connections: int(f.AddressConnections)}
	if rates.RateLimit > 0 {
		limits.Requests, limits.FailedTokens = float64(f.AddressRateLimit), protocol.FailedTokenRate
	}
	return limits
}
