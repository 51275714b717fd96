package core

import "context"

// FilesConfig configures files.
type FilesConfig struct{}

func (f *front) wireFiles(context.Context, Config) error { return nil }
