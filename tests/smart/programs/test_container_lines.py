import pytest

from vaulterm.smart.programs.container_lines import read_container_line, read_port_rows


def read(line):
    words = line.split()
    return read_container_line(words[0], words)


@pytest.mark.parametrize(
    ("line", "published"),
    [
        ("docker run -p 9000:8888 lab", [(8888, "", 9000)]),
        ("docker run -itp9000:8888/tcp lab", [(8888, "", 9000)]),
        ("docker container run --rm --publish=9000:8888 lab", [(8888, "", 9000)]),
        ("podman run -e A=1 --publish 127.0.0.1:9000:8888 lab", [(8888, "127.0.0.1", 9000)]),
        ("docker run -v a:b -p [::1]:9000:8888 lab", [(8888, "::1", 9000)]),
        ("docker run -p 9000-9001:80-81 lab", [(80, "", 9000), (81, "", 9001)]),
        ("docker compose -p shop run -p 9000:8888 web", [(8888, "", 9000)]),
        ("docker run -p 9000:8888/udp lab", []),
        ("docker run -p 127.0.0.1::8888 lab", []),
        ("docker run -p 0:8888 -p 70000:80 lab", []),
        ("docker run --rm lab serve -p 9000:8888", []),
    ],
)
def test_ports_that_the_line_publishes(line, published):
    assert list(read(line).published) == published


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("docker run -P --name lab image", "lab"),
        ("docker run -p 8888 image", "docker ps -q --filter ancestor=image"),
        ("docker run --network container:vpn image", "vpn"),
        ("docker exec -it -u root -w /app lab sh", "lab"),
        ("docker logs -f --tail 10 lab", "lab"),
        ("podman start -ai lab", "lab"),
        ("docker compose -f a.yml up --build", "docker compose -f a.yml ps -q"),
        ("docker-compose -p shop exec -T web sh", "docker-compose -p shop ps -q web"),
        ("docker compose run web", ""),
    ],
)
def test_the_container_that_the_engine_is_asked_about(line, asked):
    assert (read(line).container or " ".join(read(line).listing)) == asked


def test_the_rest_of_a_line():
    assert read("docker run --net=host lab").host_network
    assert read("docker -H ssh://build run lab").endpoint == "ssh://build"
    assert read("docker build .") is read("docker") is None


def test_rows_of_docker_port():
    rows = ["80/tcp -> 0.0.0.0:90", "80/tcp -> [::]:90", "80/tcp -> :::90", "53/udp -> 0.0.0.0:53"]
    assert read_port_rows(rows) == [(80, "0.0.0.0", 90), (80, "::", 90), (80, "::", 90)]
