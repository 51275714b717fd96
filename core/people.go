package core

import "context"

// PeopleConfig configures people.
type PeopleConfig struct{}

func (f *front) wirePeople(context.Context, Config) error { return nil }
