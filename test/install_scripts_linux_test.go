package test

import (
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

func TestMaintainerScripts(t *testing.T) {
	dir := t.TempDir()
	// The copies look for systemd in this folder, where stand-ins print what they are asked, and fail.
	inShell(t, dir, `mkdir bin
		for name in systemctl deb-systemd-invoke; do
			printf '#!/bin/sh\necho %s "$@"; exit 1\n' $name >bin/$name; chmod +x bin/$name
		done
		for script in "$1"/*; do sed 's| /run/systemd/system | systemd |' "$script" >"${script##*/}"; done`,
		filepath.Join(testenv.Root(), "packaging", "debian"))
	const mocked, reload = `PATH=$PWD/bin:$PATH; `, "systemctl --system daemon-reload"
	for call, want := range map[string]string{
		"postinst configure ''":  reload,
		"postinst configure 0.1": reload + "\ndeb-systemd-invoke try-restart skink.service",
		"postinst abort-upgrade": "",
		"prerm upgrade 0.2":      "",
		"prerm remove":           "deb-systemd-invoke stop skink.service",
		"postrm upgrade 0.2":     "",
		"postrm remove":          reload,
	} {
		if got := inShell(t, dir, mocked+"mkdir systemd; sh "+call); got != want {
			t.Errorf("%s runs %q, want %q", call, got, want)
		}
		if got := inShell(t, dir, mocked+"DPKG_ROOT=$PWD sh "+call+"; rmdir systemd; sh "+call); got != "" {
			t.Errorf("%s runs %q for another root, or without systemd", call, got)
		}
	}

	left := inShell(t, dir, mocked+`mkdir root; cd root; wants=etc/systemd/system/multi-user.target.wants
		mkdir -p $wants var/cache/private/{skink,other}; touch var/cache/private/{skink,other}/file
		ln -s private/skink var/cache/skink; ln -s gone $wants/skink.service
		DPKG_ROOT=$PWD sh ../postrm purge; find . ! -type d`)
	if left != "./var/cache/private/other/file" {
		t.Errorf("left after the purge:\n%s", left)
	}
}
