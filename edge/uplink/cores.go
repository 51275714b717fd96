package uplink

// Cores returns how many of the linked cores are serving.
func (u *Uplink) Cores() (serving int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, l := range u.links {
		if l.serving() {
			serving++
		}
	}
	return serving
}
