"""A throwaway host on this computer, for trying Vaulterm without a server."""
