"""Model selection and label bias."""

from steadygraph.schemas.common import Schema


class Selection(Schema):
    """Model selection and label bias."""


class BiasReport(Schema):
    """Model selection and label bias."""
