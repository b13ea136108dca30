package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/cache"
	"github.com/skink-profiler/skink/internal/base/terminal"
)

// cachePatience is how long a command that is done waits for the cache to be written. A later one writes the rest.
const cachePatience = time.Second

func newCacheCommand() *cobra.Command {
	var clearing bool
	cmd := &cobra.Command{
		Use:   "cache [clear]",
		Short: "Show or clear the cache of debug information",
		Long: `Show where the cache is and how full, or clear it.

It holds downloaded files and the inflated sections of large debug files, and is safe to clear at any time.
SKINK_CACHE_DIR moves it, SKINK_CACHE_SIZE sets its quota (such as 500M or 10G), and "off" in either switches it off.`,
		ValidArgs:             []string{"clear", "show"},
		Args:                  cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := cache.FromEnvironment()
			switch {
			case err != nil:
				return err
			case c == nil:
				fmt.Fprintln(cmd.OutOrStdout(), "The cache is switched off by SKINK_CACHE_DIR or SKINK_CACHE_SIZE.")
				return nil
			case clearing || len(args) == 1 && args[0] == "clear":
				err = clearCache(cmd.OutOrStdout(), c)
			default:
				err = showCache(cmd.OutOrStdout(), c)
			}
			if err != nil {
				return fmt.Errorf("cannot use the cache: %w; remove it, or set SKINK_CACHE_DIR to a folder of your own", err)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&clearing, "clear", false, "the same as the argument clear")
	return cmd
}

func showCache(w io.Writer, c *cache.Cache) error {
	usage, err := c.Usage()
	if err == nil {
		fmt.Fprintf(w, "folder   %s\nsize     %s of %s\nentries  %d\nmisses   %d\n",
			terminal.Escape(c.Folder()), binarySize(usage.Bytes), binarySize(c.Quota()), usage.Entries, usage.Misses)
	}
	return err
}

func clearCache(w io.Writer, c *cache.Cache) error {
	usage, err := c.Clear()
	if err == nil {
		fmt.Fprintf(w, "Removed %s from %s.\n", binarySize(usage.Bytes), terminal.Escape(c.Folder()))
	}
	return err
}

// binarySize uses the units in which the quota is set.
func binarySize(bytes int64) string {
	text, size := fmt.Sprintf("%d B", bytes), float64(bytes)
	for _, unit := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size /= 1024; size >= 1 {
			text = fmt.Sprintf("%.1f %s", size, unit)
		}
	}
	return text
}
