"""The base class of all estimators."""

import html
import inspect
import logging
from abc import ABC, abstractmethod
from copy import deepcopy
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np

from recrush.errors import RecrushError, escape_control_characters
from recrush.serialization import storage
from recrush.serialization.model_card import describe_contents, render_card
from recrush.serialization.serializable import Serializable
from recrush.serialization.tree import decode_tree, encode_tree
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import LocationLike

logger = logging.getLogger(__name__)


class BaseEstimator[State](Serializable, ABC):
    """A model that users fit, save and load.

    The constructor only stores its arguments. Fitting builds one immutable state object and assigns
    it to `_state` as its last step, so a failed refit leaves the earlier model intact.
    """

    _NOT_FITTED_HINT: ClassVar[str] = "Call fit first."

    device: str
    _state: State | None = None

    @abstractmethod
    def _summarize(self) -> str:
        """Return the description of the fitted model that `str` gives."""

    def _move_to_device(self, device: str) -> None:
        """Move the fitted state's networks and encoders to `device`, if it has any."""

    def _attach_module(self, module: object) -> None:
        """Complete a loaded model with the user's own module, which is None if there is none."""
        if module is not None:
            raise RecrushError("This model has no module of your own. Load it without network=.")

    def _get_module(self) -> object:
        """Return the argument of `_attach_module` that restores this fitted model."""
        return None

    @classmethod
    def _get_defaults(cls) -> dict[str, object]:
        """Return the default value of each constructor parameter."""
        parameters = inspect.signature(cls).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the constructor's arguments.

        Args:
            deep: Ignored. scikit-learn passes it.

        Returns:
            The value of each parameter, by name.
        """
        return {name: getattr(self, name) for name in self._get_defaults()}

    def set_params(self, **params: object) -> Self:
        """Change constructor arguments. They take effect at the next fit.

        Args:
            **params: New values, by parameter name.

        Returns:
            This estimator.

        Raises:
            RecrushError: If a name is not a parameter of the constructor.
        """
        if unknown_names := params.keys() - self.get_params().keys():
            raise RecrushError(f"{type(self).__name__} has no parameter {min(unknown_names)!r}.")
        vars(self).update(params)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model and its model card, for `recrush.load` to open.

        Args:
            path: A directory or an `s3://` URL. An earlier model there is replaced atomically.

        Raises:
            RecrushError: If the model is not fitted, or `path` contains files but no model.
        """
        with AtomicWriter() as writer:
            stage_estimator(self, path, writer)

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes to pickle. Of the fitted state, that is only what `save` writes."""
        attributes = {name: value for name, value in vars(self).items() if name[0] != "_"}
        if is_fitted(self):
            arrays: dict[str, np.ndarray] = {}
            tree = encode_tree(self, "model", arrays)
            attributes["_state"] = (tree, arrays, self._get_module())
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Restore the result of `__getstate__`, as `recrush.load` restores a saved model."""
        vars(self).update(attributes)
        if not is_fitted(self):
            return
        tree, arrays, module = attributes["_state"]
        loaded = decode_tree(tree, arrays)
        assert isinstance(loaded, BaseEstimator)
        loaded._attach_module(module)
        set_device(loaded, self.device)
        self._state = loaded._state

    def __copy__(self) -> Self:
        """Return an estimator that shares the arguments and the whole fitted state."""
        estimator = object.__new__(type(self))
        vars(estimator).update(vars(self))
        return estimator

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Return an independent copy, which unlike a pickle has the state that is never saved."""
        estimator = memo[id(self)] = object.__new__(type(self))
        vars(estimator).update(deepcopy(vars(self), memo))
        return estimator

    def __str__(self) -> str:
        """Return a summary of the fit, or the `repr` of an estimator that is not fitted."""
        return escape_control_characters(self._summarize()) if is_fitted(self) else repr(self)

    def __repr__(self) -> str:
        """Return the constructor call, without the arguments that have their default values."""
        defaults = self._get_defaults()
        arguments = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def __sklearn_is_fitted__(self) -> bool:
        """Return whether the estimator is fitted, for scikit-learn's `check_is_fitted`."""
        return is_fitted(self)


def is_fitted(estimator: BaseEstimator[Any]) -> bool:
    """Return whether `estimator` has been fitted or loaded."""
    return estimator._state is not None


class NotFittedError(RecrushError, AttributeError):
    """An estimator was used before `fit`. `hasattr` is then False for its fitted attributes."""


def get_fitted_state[State](estimator: BaseEstimator[State]) -> State:
    """Return the fitted state of `estimator`.

    Raises:
        NotFittedError: If the estimator is not fitted.
    """
    if estimator._state is None:
        name = type(estimator).__name__
        raise NotFittedError(f"This {name} is not fitted. {estimator._NOT_FITTED_HINT}")
    return estimator._state


def set_device(estimator: BaseEstimator[Any], device: str) -> None:
    """Make a fitted estimator run on `device`: "auto", "cpu", "cuda" or "cuda:N"."""
    estimator.device = device
    estimator._move_to_device(device)


def stage_estimator(estimator: BaseEstimator[Any], path: LocationLike, writer: AtomicWriter) -> str:
    """Stage the files of `BaseEstimator.save` in `writer`, and return the model's checksum."""
    get_fitted_state(estimator)
    contents = describe_contents(estimator)
    card = render_card(type(estimator).__name__, str(estimator), contents)
    checksum = storage.stage_object(estimator, path, card, writer).checksum
    if contents:
        # Unless the application sets a level, Python shows only warnings.
        has_level = logging.getLogger("recrush").level != logging.NOTSET
        level = logging.INFO if has_level else logging.WARNING
        writer.add_commit_callback(partial(logger.log, level, contents))
    return checksum


def load_estimator(path: LocationLike, network: object = None, *, device: str = "auto") -> Any:
    """Open a saved estimator of any class. See `recrush.load` for the arguments."""
    directory = storage.locate_model(path)
    estimator = storage.load_object(directory)
    if not isinstance(estimator, BaseEstimator):
        raise RecrushError(f"{path} contains a training checkpoint, not a model.")
    with storage.report_corruption(directory):
        estimator._attach_module(network)
        set_device(estimator, device)
    return estimator
