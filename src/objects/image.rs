//! Compares container image references.

use super::Str;

/// Whether `actual` is the image that `wanted` names, however either is spelled.
///
/// A digest identifies an image alone. Without one the tags decide, and no tag means `latest`.
pub fn same_image(wanted: &str, actual: &str) -> bool {
    let (wanted, actual) = (Reference::parse(wanted), Reference::parse(actual));
    wanted.is_beside(&actual)
        && match wanted.digest {
            Some(digest) => actual.digest == Some(digest),
            None => wanted.tag == actual.tag,
        }
}

pub fn has_image(images: &[Str], wanted: &str) -> bool {
    images.iter().any(|actual| same_image(wanted, actual))
}

/// Whether it has a digest, or a tag with a digit.
pub fn names_a_version(image: &str) -> bool {
    let image = Reference::parse(image);
    // A tag with no digit, such as `main`, is moved from build to build.
    image.digest.is_some()
        || image
            .tag
            .is_some_and(|tag| tag.contains(|c: char| c.is_ascii_digit()))
}

/// Whether two images differ in their version at most.
pub fn same_repository(one: &str, other: &str) -> bool {
    Reference::parse(one).is_beside(&Reference::parse(other))
}

struct Reference<'a> {
    registry: &'a str,
    path: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    const HUB: &'static str = "docker.io";

    fn is_beside(&self, other: &Self) -> bool {
        self.registry.eq_ignore_ascii_case(other.registry) && self.path == other.path
    }

    fn parse(image: &'a str) -> Self {
        let (name, digest) = image
            .split_once('@')
            .map_or((image, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = match name.rsplit_once(':') {
            // Before a slash, a colon starts a port.
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, digest.is_none().then_some("latest")),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (Self::HUB, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (Self::HUB, name),
        };
        let official = path
            .strip_prefix("library/")
            .filter(|_| registry == Self::HUB);
        Self {
            registry,
            path: official.unwrap_or(path),
            tag,
            digest,
        }
    }
}

/// The tag, or else the digest. An image with neither is `latest`.
pub(super) fn tag_of(image: &str) -> &str {
    let (name, digest) = image.split_once('@').unwrap_or((image, "latest"));
    let last = name.rsplit('/').next().unwrap_or(name);
    last.split_once(':').map_or(digest, |(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::same_image;

    #[test]
    fn spellings_of_one_image_match() {
        for (wanted, actual) in [
            ("nginx:1.27", "docker.io/library/nginx:1.27"),
            ("index.docker.io/library/nginx", "nginx:latest"),
            ("localhost:5000/web", "localhost:5000/web:latest"),
            ("shop/web:1", "shop/web:1@sha256:aa"),
            ("shop/web@sha256:aa", "docker.io/shop/web:1@sha256:aa"),
        ] {
            assert!(same_image(wanted, actual), "{wanted} {actual}");
        }
    }

    #[test]
    fn images_that_only_resemble_each_other_differ() {
        for (wanted, actual) in [
            ("nginx:1.2", "nginx:1.27"),
            ("nginx:1.27", "example.com/library/nginx:1.27"),
            ("nginx", "nginx@sha256:aa"),
            ("web:1@sha256:aa", "web:1"),
            ("web:1@sha256:aa", "web:1@sha256:bb"),
        ] {
            assert!(!same_image(wanted, actual), "{wanted} {actual}");
        }
    }
}
