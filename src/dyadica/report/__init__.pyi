from . import communities as communities
from . import documents as documents
from . import parts as parts
from . import provenance as provenance
from . import recommender as recommender
