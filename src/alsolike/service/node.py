"""All that one worker serves requests with."""

from alsolike.service.access import Tokens
from alsolike.service.home import Home
from alsolike.service.loaded_models import LoadedModels
from alsolike.service.recording import Recorder
from alsolike.service.registry import Registry
from alsolike.service.serving import Serving
from alsolike.service.settings import ServerSettings


class Node:
    """Make it within its event loop. That loop only reads from the store: threads do the writing."""

    def __init__(self, settings: ServerSettings) -> None:
        home = Home(settings.data)
        self.settings, self.store = settings, home.open_store()
        self.registry = Registry(self.store)
        self.models = LoadedModels(home, self.store, self.registry)
        self.recorder, self.serving = Recorder(self.store), Serving(self.store, self.models)
        self.tokens = Tokens(home.token_key(), self.registry.account)
