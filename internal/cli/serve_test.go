package cli

import "testing"

func TestSourceStaysOnLoopbackByDefault(t *testing.T) {
	for _, tc := range []struct{ loopback, flagGiven, flag, served bool }{
		{loopback: true, served: true},
		{loopback: false, served: false},
		{loopback: false, flagGiven: true, flag: true, served: true},
		{loopback: true, flagGiven: true, flag: false, served: false},
	} {
		if err := refuseSource(tc.loopback, tc.flagGiven, tc.flag); (err == nil) != tc.served {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}
