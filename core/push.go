package core

import "context"

// PushConfig configures push.
type PushConfig struct{}

func (f *front) wirePush(context.Context, Config) error { return nil }
