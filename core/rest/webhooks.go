package rest

// WebhooksServices is what these routes call. It is set before any request arrives.
type WebhooksServices struct{}

func webhookRoutes() []route { return nil }
