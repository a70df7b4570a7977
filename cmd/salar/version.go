package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/salar/salar/server"
)

// version is set by the linker in release archives and images.
var version string

type versionCommand struct{}

func (versionCommand) Run(std streams) error {
	build := readBuild()
	_, err := fmt.Fprintf(std.out, "salar %s (revision %s, %s, %s/%s)\n", build.Version, build.Revision, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// readBuild returns the stamped version, or else the module's, and the commit that Go recorded.
func readBuild() server.Build {
	build := server.Build{Version: cmp.Or(version, "0.0.0-dev"), Revision: "unknown"}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}
	if tag, tagged := strings.CutPrefix(info.Main.Version, "v"); tagged {
		build.Version = cmp.Or(version, tag)
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Revision = setting.Value
		}
	}
	return build
}
