//go:build linux

package perfevent

import (
	"errors"

	"github.com/skink-profiler/skink/internal/linux/launch"
	"github.com/skink-profiler/skink/internal/source/stop"
)

// stops is the means of stopping threads, which most recordings never need.
type stops struct {
	stopper *stop.Stopper // nil until then
	noStops error
}

var errNoStops = errors.New("--sampler perf never stops a thread to read more")

// startCommand starts the stopper with the command if that cannot be done later.
func (s *Sampler) startCommand(cmd *launch.Command, prepare func(tid int) error) (err error) {
	if s.config.NoStops || !stop.MustLaunch() {
		return cmd.Start(prepare)
	}
	if s.stopper, err = stop.Launch(cmd, prepare); err == nil {
		s.alarm.watch(s.stopper.FD())
	}
	return err
}

// needStopper starts the stopper, or says why there is none.
func (s *Sampler) needStopper() error {
	switch {
	case s.config.NoStops:
		return errNoStops
	case s.stopper != nil && s.stopper.Ended():
		return errors.New("skink's helper, " + launch.HelperName + ", was killed")
	case s.stopper != nil || s.noStops != nil:
		return s.noStops
	}
	if s.noStops = stop.Allowed(); s.noStops == nil {
		s.stopper, s.noStops = stop.Start()
	}
	if s.noStops == nil {
		s.alarm.watch(s.stopper.FD())
	}
	return s.noStops
}

func (s *stops) nextStop() *stop.Sample {
	if s.stopper == nil {
		return nil
	}
	return s.stopper.Next()
}

func (s *stops) closeStopper() {
	if s.stopper != nil {
		s.stopper.Close()
	}
}
