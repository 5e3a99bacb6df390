"""A recogniser: preprocessing, backbone and classifier, and how it is fed, stored and asked."""
