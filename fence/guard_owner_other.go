//go:build !unix

package fence

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}
