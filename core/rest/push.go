package rest

// PushServices is what these routes call. It is set before any request arrives.
type PushServices struct{}

func pushRoutes() []route { return nil }
