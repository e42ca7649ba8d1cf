package format

import "cmp"

// Of is [Find] with the newest version for an unknown one, of which only the settings are read.
func Of(version string) *Format { return cmp.Or(Find(version), Newest) }
