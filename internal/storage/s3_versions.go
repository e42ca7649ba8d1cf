package storage

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lakectl/lakectl/internal/problem"
)

// Version is what a versioned bucket keeps of an object that was replaced or deleted: earlier content, or a delete marker.
type Version struct {
	Path, ID string
	IsMarker bool
}

// HasVersions reports whether [Client.OldVersions] can tell of a path.
func HasVersions(path string) bool { return Scheme(path) == "s3" }

// OldVersions lists all but the current content of the objects on S3 whose paths start with a prefix.
func (c *Client) OldVersions(ctx context.Context, prefix string) (old []Version, _ error) {
	o, err := c.s3.locate(ctx, prefix)
	if err != nil {
		return nil, err
	}
	pathOf := func(key *string) string { return prefix + strings.TrimPrefix(aws.ToString(key), o.key) }
	input := &s3.ListObjectVersionsInput{Bucket: &o.bucket, Prefix: &o.key}
	for {
		page, err := sendWithRetries(ctx, o, "list", func(c *s3.Client) (*s3.ListObjectVersionsOutput, error) {
			return c.ListObjectVersions(ctx, input)
		})
		if err != nil {
			return nil, err
		}
		for _, version := range page.Versions {
			if version.IsLatest != nil && !*version.IsLatest {
				old = append(old, Version{Path: pathOf(version.Key), ID: aws.ToString(version.VersionId)})
			}
		}
		for _, marker := range page.DeleteMarkers {
			old = append(old, Version{Path: pathOf(marker.Key), ID: aws.ToString(marker.VersionId), IsMarker: true})
		}
		if !aws.ToBool(page.IsTruncated) {
			return old, nil
		}
		stuck := aws.ToString(page.NextKeyMarker) == aws.ToString(input.KeyMarker) &&
			aws.ToString(page.NextVersionIdMarker) == aws.ToString(input.VersionIdMarker)
		if stuck {
			return nil, problem.New("%s gave only a part of the versions below %s, and no way to the rest", o.name, prefix).
				Hint("delete the old versions with the store's own tools")
		}
		input.KeyMarker, input.VersionIdMarker = page.NextKeyMarker, page.NextVersionIdMarker
	}
}

// DeleteVersions removes versions for good, and returns the failures by path. Only package reclaim may call it.
func (c *Client) DeleteVersions(ctx context.Context, versions []Version) map[string]error {
	byPath := map[string][]Version{}
	var paths []string
	for _, version := range versions {
		if byPath[version.Path] == nil {
			paths = append(paths, version.Path)
		}
		byPath[version.Path] = append(byPath[version.Path], version)
	}
	return c.limits.removeEach(ctx, paths, func(path string) error {
		o, err := c.s3.locate(ctx, path)
		// Markers go last, or the content below one would come back.
		for _, markers := range []bool{false, true} {
			for _, version := range byPath[path] {
				if err == nil && version.IsMarker == markers {
					err = o.removeVersion(ctx, version.ID)
				}
			}
		}
		return err
	})
}

func (o s3Object) removeVersion(ctx context.Context, id string) error {
	if id == "" { // Without one, the request would delete the current content.
		return problem.New("%s gave no id for a version of %s", o.name, o.path)
	}
	_, err := send(ctx, o, "delete", func(c *s3.Client) (*s3.DeleteObjectOutput, error) {
		return c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key, VersionId: &id})
	})
	return err
}
