"""A client for Covey: `Client().fit("customers.csv")`."""

from covey_client.answers import Dataset, Job, Model, Predictions
from covey_client.clients import AsyncClient, Client
from covey_client.errors import (
    AccessError,
    APIError,
    BusyError,
    ConflictError,
    CoveyError,
    InvalidInputError,
    JobCancelledError,
    JobTimeoutError,
    NotFoundError,
    ServerError,
    TooLargeError,
    UnreachableError,
)
from covey_client.estimator import CoveyClusterer, NotFittedError
from covey_client.session import Pending
from covey_client.version import VERSION

__version__ = VERSION
__all__ = [
    "APIError",
    "AccessError",
    "AsyncClient",
    "BusyError",
    "Client",
    "ConflictError",
    "CoveyClusterer",
    "CoveyError",
    "Dataset",
    "InvalidInputError",
    "Job",
    "JobCancelledError",
    "JobTimeoutError",
    "Model",
    "NotFittedError",
    "NotFoundError",
    "Pending",
    "Predictions",
    "ServerError",
    "TooLargeError",
    "UnreachableError",
]
