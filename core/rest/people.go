package rest

// PeopleServices is what these routes call. It is set before any request arrives.
type PeopleServices struct{}

func peopleRoutes() []route { return nil }
