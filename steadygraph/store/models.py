"""Stored models, their lineage and their names."""

from itertools import chain, count
from pathlib import Path

from sqlalchemy import Connection, insert, select, update

from steadygraph.errors import InvalidInputError
from steadygraph.schemas.common import Page
from steadygraph.schemas.models import ModelCard, ModelInfo
from steadygraph.store import removal
from steadygraph.store.checksums import sealed, verified
from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.folders import Folders, model_key
from steadygraph.store.graphs import read_graph_info
from steadygraph.store.rows import (
    looks_like_id,
    new_id,
    newest_first,
    not_found,
    storable,
    to_json,
    to_time,
)
from steadygraph.store.tables import models


class Models:
    """Wherever a method takes `key`, that is a model's id or its name."""

    def __init__(self, database: Database, folders: Folders) -> None:
        self._database = database
        self._folders = folders

    def add(
        self,
        folder: Path,
        card: ModelCard,
        graph_id: str | None,
        name: str | None = None,
        earlier_name: str | None = None,
    ) -> ModelInfo:
        """Store the imported model in `folder`. Only `name` is taken from a model that has it."""
        _check_name(earlier_name if name is None else name)
        model_id = new_id("m")
        with self._folders.adding({model_key(model_id): sealed(folder)}) as connection:
            if graph_id is not None:
                read_graph_info(connection, graph_id)
            insert_model(connection, model_id, card, graph_id=graph_id)
            _give_name(connection, model_id, name or _free_name(connection, earlier_name))
            return read_model_info(connection, model_id)

    def get(self, key: str) -> ModelInfo:
        with self._database.reading() as connection:
            return read_model_info(connection, key)

    def list(self, limit: int = 100, cursor: str | None = None) -> Page[ModelInfo]:
        return newest_first(self._database, select(models), limit, cursor, _to_info)

    def folder(self, key: str) -> Path:
        return verified(self._folders.local(model_key(self.get(key).id)))

    def rename(self, key: str, name: str | None) -> ModelInfo:
        """Name the model, in one step with taking the name from any model that has it."""
        _check_name(name)
        with self._database.write() as connection:
            model_id = read_model_info(connection, key).id
            _give_name(connection, model_id, name)
            return read_model_info(connection, model_id)

    def delete(self, key: str, force: bool = False) -> None:
        with self._folders.removing() as (connection, keys):
            keys += removal.remove_model(connection, read_model_info(connection, key).id, force)


def insert_model(
    connection: Connection, model_id: str, card: ModelCard, **lineage: str | None
) -> None:
    row = insert(models).values(id=model_id, created_at=NOW, card=to_json(card), **lineage)
    connection.execute(row)


def read_model_info(connection: Connection, key: str) -> ModelInfo:
    query = select(models).where((models.c.id if looks_like_id(key) else models.c.name) == key)
    if storable(key) == key and (row := connection.execute(query).first()):
        return _to_info(row)
    raise not_found("model", key)


def _check_name(name: str | None) -> None:
    if name is None:
        return
    fits_in_url = "/" not in name and name.strip(". ") and storable(name) == name
    if looks_like_id(name) or not fits_in_url or len(name) > 200:
        raise InvalidInputError(
            f"A model cannot be named {name[:200]!r}. A name stands in for the id in URLs, so it "
            "has up to 200 characters of text, no '/', more than dots, and not the form of an id.",
            code="invalid_name",
        )


def _free_name(connection: Connection, wanted: str | None) -> str | None:
    """An import must not silently take over the requests that name another model."""
    if wanted is None:
        return None
    taken = set(connection.scalars(select(models.c.name).where(models.c.name.is_not(None))))
    names = chain([wanted], (f"{wanted[:190]} ({number})" for number in count(2)))
    return next(name for name in names if name not in taken)


def _give_name(connection: Connection, model_id: str, name: str | None) -> None:
    if name is not None:
        connection.execute(update(models).where(models.c.name == name).values(name=None))
    connection.execute(update(models).where(models.c.id == model_id).values(name=name))


def _to_info(row: AnyRow) -> ModelInfo:
    return ModelInfo(
        **dict(ModelCard.model_validate_json(row.card)),
        id=row.id,
        name=row.name,
        graph_id=row.graph_id,
        job_id=row.job_id,
        job_name=row.job_name,
        created_at=to_time(row.created_at),
    )
