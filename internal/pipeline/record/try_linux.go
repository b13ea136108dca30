package record

import "github.com/skink-profiler/skink/internal/profile"

// Try starts a sampler as Live would, and lets go before any sample is read. It waits for the command, if there is one.
func Try(o Options) error {
	t, err := findTarget(o)
	if err != nil {
		return err
	}
	source, _, err := chooseSampler(o, t, new(profile.Meta))
	if err != nil {
		return err
	}
	source.Close()
	if o.launches() {
		t.status()
	}
	return nil
}
