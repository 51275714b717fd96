package rest

// SearchServices is what these routes call. It is set before any request arrives.
type SearchServices struct{}

func searchRoutes() []route { return nil }
