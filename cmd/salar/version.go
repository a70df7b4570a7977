package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/salar/salar/server"
)

type versionCommand struct{}

func (versionCommand) Run(std streams) error {
	build := readBuild()
	_, err := fmt.Fprintf(std.out, "salar %s (revision %s, %s, %s/%s)\n", build.Version, build.Revision, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// readBuild returns what the Go toolchain recorded of the module's tag and commit.
func readBuild() server.Build {
	build := server.Build{Version: "0.0.0-dev", Revision: "unknown"}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}
	if version, tagged := strings.CutPrefix(info.Main.Version, "v"); tagged {
		build.Version = version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Revision = setting.Value
		}
	}
	return build
}
