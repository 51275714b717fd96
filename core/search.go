package core

import "context"

// SearchConfig configures search.
type SearchConfig struct{}

func (f *front) wireSearch(context.Context, Config) error { return nil }
