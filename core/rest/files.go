package rest

// FilesServices is what these routes call. It is set before any request arrives.
type FilesServices struct{}

func fileRoutes() []route { return nil }
